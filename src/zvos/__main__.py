"""`python -m zvos`."""

from zvos.cli.main import main

if __name__ == "__main__":
    main()
