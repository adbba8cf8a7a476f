# Two static libraries for each folder of src/: FOLDER and FOLDER_checked.

file(STRINGS src/layers.txt rows REGEX "^[a-z]")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS src/layers.txt)

# FOLDER_link_order is the folder itself, then all that it may use, highest row first.
set(lower "")
foreach(row IN LISTS rows)
    separate_arguments(row)
    set(built "")
    foreach(folder IN LISTS row)
        file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/${folder}/*.c)
        list(FILTER sources EXCLUDE REGEX "(\\.bpf|\\.agent|/main)\\.c$")
        list(APPEND sources ${${folder}_generated})
        set(${folder}_link_order ${lower})
        if(NOT sources)
            continue()
        endif()
        foreach(flavour "" _checked)
            add_library(${folder}${flavour} STATIC ${sources})
            target_link_libraries(${folder}${flavour} PRIVATE flags${flavour})
            set_target_properties(${folder}${flavour} PROPERTIES ARCHIVE_OUTPUT_DIRECTORY lib)
        endforeach()
        set_target_properties(${folder}_checked PROPERTIES
            EXCLUDE_FROM_ALL ON EXPORT_COMPILE_COMMANDS OFF)
        list(PREPEND ${folder}_link_order ${folder})
        list(APPEND built ${folder})
    endforeach()
    list(PREPEND lower ${built})
endforeach()

set_source_files_properties(src/cli/help.c PROPERTIES
    COMPILE_DEFINITIONS UNSTIR_VERSION="${PROJECT_VERSION}")

function(link_folder target folder flavour)
    if(NOT DEFINED ${folder}_link_order)
        message(FATAL_ERROR "${target}: src/layers.txt has no folder named ${folder}")
    endif()
    # Building net takes dtrace, so only what uses it links it.
    if(NOT target MATCHES "^(unstir|net_)")
        list(REMOVE_ITEM ${folder}_link_order net)
    endif()
    list(TRANSFORM ${folder}_link_order APPEND "${flavour}" OUTPUT_VARIABLE libraries)
    target_link_libraries(${target} PRIVATE flags${flavour} ${libraries} ${system_libraries})
endfunction()
