# What only the simulator knows. No node that navigates reads it.
float64 x
float64 y
float64 yaw
float64 tour_done  # From 0 to 1; 1 when no tour is under way.
float64 goal_m     # True distance along the floor to where the last photo was taken.
uint32 contacts    # Times that the robot has run into something.
uint32 person_contacts  # Of those, into the person.
