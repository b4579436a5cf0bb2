# A stored view along a route, and where it lies from the route's start.
string view
float64 bearing_rad
float64 distance_m
