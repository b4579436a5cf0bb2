# Where an image was taken, by comparison with one stored view.
Place place
float64 sigma_m
float64 sigma_rad
float64 confidence  # The probability that the place is right.
