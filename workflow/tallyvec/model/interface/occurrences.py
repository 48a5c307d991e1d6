# type: ignore
from tallyvec.model import interim


def search(model, *arguments):
    return interim.search(model._stored, *arguments)
