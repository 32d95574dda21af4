from mmuav.cli.main import main

main()
