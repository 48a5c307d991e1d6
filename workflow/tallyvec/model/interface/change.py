# type: ignore
def all_changes(model, a, b, _progress, **settings):
    return model.changes(a, b, None, progress=True, **settings)
