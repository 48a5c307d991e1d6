# A compiled peer for text to counts: text2vec's C++ counter, with tallyvec's default window, weights and min_count.
suppressMessages(library(text2vec))
tokens <- itoken(readLines(commandArgs(trailingOnly = TRUE)), tokenizer = space_tokenizer, progressbar = FALSE)
vocabulary <- prune_vocabulary(create_vocabulary(tokens), term_count_min = 5)
counts <- create_tcm(tokens, vocab_vectorizer(vocabulary), skip_grams_window = 5)
# It keeps one triangle of the symmetric matrix.
cat(sprintf('{"cells": %d}\n', 2L * length(counts@x) - sum(counts@i == counts@j)))
