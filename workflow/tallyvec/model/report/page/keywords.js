// This shows the words that are typical of each of the two chosen sides.
