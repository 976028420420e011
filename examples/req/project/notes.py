"""The notes themselves."""


class Notes:
    def __init__(self) -> None:
        self.texts: list[str] = []

    def add(self, text: str) -> None:
        self.texts.append(text)

    def find(self, query: str) -> list[str]:
        """The notes that the query string of a request asks for: so far, always all of them."""
        return self.texts
