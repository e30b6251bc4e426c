from statebook.cli import main

main()
