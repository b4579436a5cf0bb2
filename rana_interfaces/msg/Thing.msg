Place centre
float64 radius_m
float64 score
Place[] stands  # Beside it, facing it.
string[] views  # Those that show it, the best first.
