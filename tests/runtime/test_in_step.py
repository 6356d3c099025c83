import pytest

from whatwhere.runtime.in_step import PAGE, in_step

MANY = 20 * PAGE + 1


def test_each_reader_gets_all_items_and_few_are_held():
    made = []

    def items():
        for number in range(MANY):
            made.append(number)
            yield number

    def lag(numbers):
        return max(len(made) - number for number in numbers)

    first, every, behind = in_step(items(), [next, list, lag])
    assert (first, every) == (0, list(range(MANY)))
    assert behind <= 3 * PAGE


def test_a_failure_of_a_reader_or_of_the_items_is_raised():
    with pytest.raises(ZeroDivisionError):
        in_step(range(MANY), [list, lambda numbers: 1 / next(numbers)])
    with pytest.raises(ZeroDivisionError):
        in_step((1 / (MANY - 1 - number) for number in range(MANY)), [list, sum])
