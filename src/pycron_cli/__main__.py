from pycron_cli.commands.app import main

main()
