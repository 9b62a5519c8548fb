"""`python -m oculomics`."""

from oculomics.cli.app import main

main()
