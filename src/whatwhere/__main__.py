"""``python -m whatwhere`` is the ``whatwhere`` command."""

from whatwhere.cli import main

if __name__ == "__main__":
    main()
