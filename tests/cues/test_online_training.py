import pytest

from rigs.observations import context, seated
from whotalks.cues.online_training import OnlineTraining, Trainer
from whotalks.cues.posterior import Posterior
from whotalks.hearing.audio_front_end import AudioFeatures


class Guesser(Trainer):
    """Each challenger is a number, and the loss is its distance from ten."""

    def __init__(self):
        super().__init__()
        self.guesses = []

    @property
    def due(self):
        return bool(self.guesses)

    def challenge(self):
        guess = self.guesses.pop(0)
        yield None
        yield float(guess), lambda model: abs((model or 0) - 10)


def adopted_in_ten_seconds(contested):
    trainer, given, adopted = Guesser(), context(), []
    training = OnlineTraining(given, trainer)
    training.add(lambda: trainer.guesses.extend([5, 2, 9, 30, *[1] * 50]))
    for tick in range(100):
        given.jobs.advance(tick / 10)
        training.advance(Posterior(AudioFeatures(tick / 10), seated(0), contested=contested))
        adopted.append(training.model)
    assert len(trainer.guesses) > 40
    return list(dict.fromkeys(adopted))


def test_only_a_better_challenger_is_adopted():
    assert adopted_in_ten_seconds(contested=True) == [None, 5, 9]


def test_training_is_slow_while_the_direction_needs_no_help():
    assert adopted_in_ten_seconds(contested=False) == [None, 5]


def test_a_round_that_raises_does_not_stop_the_next():
    trainer = Guesser()
    trainer.guesses += ["no number", 8]
    with pytest.raises(ValueError, match="no number"):
        trainer.step(), trainer.step()
    assert [trainer.step(), trainer.step()] == [None, 8]
