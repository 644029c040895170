from kwsdecode.cli import main

main()
