// This shows which words' use differs most between the two chosen sides, and where any word stands among them.
