"""`python -m sortline_cli` is the `sortline` command."""

from sortline_cli.main import main

if __name__ == "__main__":
    main()
