# A rectified pinhole camera and its mounting.
uint32 width
uint32 height
float64 fx
float64 fy
float64 cx
float64 cy
float64 mount_height_m
float64 mount_pitch_deg  # Positive when looking down.
float64 mount_forward_m  # From the middle of the base.
float64 mount_left_m
