string view
string source  # The file that the view came from, if any.
float64 score  # From 0 to 1.
