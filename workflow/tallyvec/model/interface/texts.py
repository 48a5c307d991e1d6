"""New texts, as the corpus's tokens and as vectors."""

from tallyvec.model.interface.similarity import Similarity


class Texts(Similarity):
    def tokenize(self, text: str) -> list[str]:
        """Split a text as the corpus was split, with the run's phrases joined.

        Parameters
        ----------
        text : str
            One document, whatever line breaks it holds.

        Returns
        -------
        list of str
            Its tokens, also the stop words and those that are too rare for the vocabulary.

        Examples
        --------
        >>> model = tallyvec.open("runs/toy")
        >>> model.tokenize("The cat's asleep.")
        ['the', "cat's", 'asleep']
        """
        from tallyvec.model.text.tokenizing import tokenize_text  # it loads Numba, which queries do without

        if not isinstance(text, str):
            raise TypeError(f"a text is a string, not {type(text).__name__}")
        return tokenize_text(self._view, text)
