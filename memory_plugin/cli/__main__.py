from memory_plugin.cli import main

main()
