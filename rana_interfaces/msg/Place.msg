# A pose as seen from a stored view.
string view
float64 x
float64 y
float64 yaw
