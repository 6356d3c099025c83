import numpy as np

from whatwhere.methods.milss.word_odds import WordOdds

WING, SKY, FUR, GRASS, UNSEEN = range(5)


def test_a_classes_usual_background_speaks_against_it():
    tally = WordOdds(classes=3, words=5)
    for label, words in enumerate([(WING, SKY), (FUR, GRASS)]):
        tally.add(np.repeat(words, 500).reshape(2, -1), np.ones(2), {label: np.array([1.0, 0.0])})
    plane, cat, never_shown = tally.log_odds()
    assert plane[WING] > 0 > max(plane[[SKY, FUR, GRASS]])
    assert cat[FUR] > 0 > max(cat[[WING, SKY, GRASS]])
    assert plane[UNSEEN] == 0
    assert np.isfinite(never_shown).all()
