"""Models, asked with no run around them."""

from threading import Event

from dgm.models.models import Models
from dgm.results.run import history_of
from dgm.settings.schema import Settings


def models_of(stop=None, **mutator):
    given = {"name": "t", "score": {"direction": "maximize"}, "stop": stop}
    settings = Settings.parse({**given, "mutator": {"model": "m", **mutator}})
    models = Models(settings, {}, Event())
    return models, models.get(settings.mutator)


def ask(model, prompt="?"):
    return model.ask(1, "mutate", [{"role": "user", "content": prompt}])


def calls_of(run):
    return list(history_of(run).ledger.calls())
