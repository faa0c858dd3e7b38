from inspector.cli.main import program

program()
