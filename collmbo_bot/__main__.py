from collmbo_bot.cli import main

main()
