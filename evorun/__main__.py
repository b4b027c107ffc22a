from evorun.cli.app import main

main()
