# What `cmake --install` puts under a prefix. The binary embeds its profiles and needs none of the
# rest; the copies are there to read and to start from.

include(GNUInstallDirs)
set(shared ${CMAKE_INSTALL_DATADIR}/cordon)

install(TARGETS cordon)
install(DIRECTORY man/ DESTINATION ${CMAKE_INSTALL_MANDIR}/man1 FILES_MATCHING PATTERN "*.1")
install(DIRECTORY man/ DESTINATION ${CMAKE_INSTALL_MANDIR}/man5 FILES_MATCHING PATTERN "*.5")
install(DIRECTORY profiles DESTINATION ${shared})
install(DIRECTORY src/ci DESTINATION ${shared} PATTERN set-up PERMISSIONS
        OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
install(DIRECTORY docs DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(FILES README.md DESTINATION ${CMAKE_INSTALL_DOCDIR})

# The binary writes its own completions, from the table that it parses flags with.
function(cordon_install_completions shell directory name)
  add_custom_command(TARGET cordon POST_BUILD
                     COMMAND cordon completions ${shell} > completions.${shell} VERBATIM)
  install(FILES ${PROJECT_BINARY_DIR}/completions.${shell}
          DESTINATION ${CMAKE_INSTALL_DATADIR}/${directory} RENAME ${name})
endfunction()

cordon_install_completions(bash bash-completion/completions cordon)
cordon_install_completions(zsh zsh/site-functions _cordon)
cordon_install_completions(fish fish/vendor_completions.d cordon.fish)
