# What a wheel holds beside python/convcheck. The package's folder is a small prefix, in which the
# command finds its adapters as it does in any other.
install(TARGETS convcheck_shared DESTINATION convcheck)
install(TARGETS convcheck DESTINATION convcheck/${CMAKE_INSTALL_BINDIR})
install(DIRECTORY scripts/adapters schemas DESTINATION convcheck/${CMAKE_INSTALL_DATADIR}/convcheck
        PATTERN __pycache__ EXCLUDE)
install(FILES python/_convcheck_command.py DESTINATION .)
