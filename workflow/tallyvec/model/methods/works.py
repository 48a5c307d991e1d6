"""These are the works that a methods paragraph may cite, each under the words that cite it."""

WORKS = {
    "Benjamini and Hochberg 1995": (
        "Benjamini, Y. and Hochberg, Y. (1995). Controlling the false discovery rate: A practical and powerful "
        "approach to multiple testing. Journal of the Royal Statistical Society, Series B, 57(1), 289-300."
    ),
    "Bouma 2009": (
        "Bouma, G. (2009). Normalized (pointwise) mutual information in collocation extraction. "
        "Proceedings of the Biennial GSCL Conference, 31-40."
    ),
    "Caliskan, Bryson and Narayanan 2017": (
        "Caliskan, A., Bryson, J. J. and Narayanan, A. (2017). Semantics derived automatically from language corpora "
        "contain human-like biases. Science, 356(6334), 183-186."
    ),
    "Church and Hanks 1990": (
        "Church, K. W. and Hanks, P. (1990). Word association norms, mutual information, and lexicography. "
        "Computational Linguistics, 16(1), 22-29."
    ),
    "Kozlowski, Taddy and Evans 2019": (
        "Kozlowski, A. C., Taddy, M. and Evans, J. A. (2019). The geometry of culture: Analyzing the meanings of class "
        "through word embeddings. American Sociological Review, 84(5), 905-949."
    ),
    "Levy, Goldberg and Dagan 2015": (
        "Levy, O., Goldberg, Y. and Dagan, I. (2015). Improving distributional similarity with lessons learned from "
        "word embeddings. Transactions of the Association for Computational Linguistics, 3, 211-225."
    ),
    "Musco and Musco 2015": (
        "Musco, C. and Musco, C. (2015). Randomized block Krylov methods for stronger and faster approximate singular "
        "value decomposition. Advances in Neural Information Processing Systems, 28."
    ),
    "Rayson and Garside 2000": (
        "Rayson, P. and Garside, R. (2000). Comparing corpora using frequency profiling. "
        "Proceedings of the Workshop on Comparing Corpora, 1-6."
    ),
    "Rodriguez, Spirling and Stewart 2023": (
        "Rodriguez, P. L., Spirling, A. and Stewart, B. M. (2023). Embedding regression: Models for context-specific "
        "description and inference. American Political Science Review, 117(4), 1255-1274."
    ),
    "Schönemann 1966": (
        "Schönemann, P. H. (1966). A generalized solution of the orthogonal Procrustes problem. "
        "Psychometrika, 31(1), 1-10."
    ),
    "Stratos, Collins and Hsu 2015": (
        "Stratos, K., Collins, M. and Hsu, D. (2015). Model-based word embeddings from decompositions of count "
        "matrices. Proceedings of ACL-IJCNLP 2015 (Volume 1: Long Papers), 1282-1291."
    ),
}
