# What base/embedded.h declares. Sets FOLDER_generated to the sources that a folder gains.

set(generated ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})

function(embed_files folder array count)
    set(output ${generated}/${array}.c)
    add_custom_command(OUTPUT ${output}
        COMMAND ${CMAKE_COMMAND} -DOUTPUT=${output} -DARRAY=${array} -DCOUNT=${count}
            "-DFILES=${ARGN}" -P ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
        DEPENDS ${ARGN} cmake/embed.cmake
        VERBATIM)
    set(${folder}_generated ${output} PARENT_SCOPE)
endfunction()

file(GLOB dlib_sources CONFIGURE_DEPENDS dlib/*.d)
embed_files(dlang dlib_files dlib_file_count ${dlib_sources})

embed_files(consumer flame_assets flame_asset_count
    ${PROJECT_SOURCE_DIR}/src/consumer/profile/flame.css
    ${PROJECT_SOURCE_DIR}/src/consumer/profile/flame.js)

embed_files(usdt usdt_macros usdt_macro_count ${PROJECT_SOURCE_DIR}/src/usdt/macros.h.in)

find_program(CLANG NAMES clang clang-14 REQUIRED)
file(STRINGS cmake/bpf_flags.txt bpf_flags)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS cmake/bpf_flags.txt)

# Compiles src/FOLDER/**.bpf.c, with any further flags, and sets bpf_objects.
function(compile_bpf folder)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/${folder}/*.bpf.c)
    set(objects "")
    foreach(source IN LISTS sources)
        cmake_path(GET source STEM LAST_ONLY stem)
        set(object ${generated}/${stem}.o)
        add_custom_command(OUTPUT ${object}
            COMMAND ${CLANG} ${bpf_flags} ${ARGN} -I${PROJECT_SOURCE_DIR}/src
                $<$<BOOL:${UNSTIR_WERROR}>:-Werror> -MD -MF ${object}.d -c ${source} -o ${object}
            DEPENDS ${source}
            DEPFILE ${object}.d
            COMMAND_EXPAND_LISTS VERBATIM)
        list(APPEND objects ${object})
    endforeach()
    set(bpf_objects ${objects} PARENT_SCOPE)
endfunction()

compile_bpf(net -g) # libbpf finds the maps and global functions in BTF
embed_files(net net_objects net_object_count ${bpf_objects})
compile_bpf(runtime)
embed_files(codegen runtime_objects runtime_object_count ${bpf_objects})

# The agent runs inside recorded programs: no libc, and it leaves their vector registers alone.
# Always by gcc, since clang, which builds the fuzzers, calls memcpy() to copy a structure.
set(agent_folder ${PROJECT_SOURCE_DIR}/src/replay/agent)
file(GLOB agent_inputs CONFIGURE_DEPENDS ${agent_folder}/* src/replay/log/format.h src/x86/decode.h)
add_custom_command(OUTPUT ${generated}/agent.bin
    COMMAND gcc -std=gnu17 -O2 -Wall -Wextra -Wconversion -D_GNU_SOURCE
        -ffreestanding -nostdlib -static -fno-pic -no-pie -mgeneral-regs-only -fno-stack-protector
        -fcf-protection=none -fno-asynchronous-unwind-tables -I${PROJECT_SOURCE_DIR}/src
        -Wl,--build-id=none,-T,${agent_folder}/agent.ld
        ${agent_folder}/entry.S ${agent_folder}/serve.agent.c -o ${generated}/agent.bin
    DEPENDS ${agent_inputs}
    VERBATIM)

# The stage runs D clauses inside a replay. It shares the resident's helpers, but for the system's.
set(stage_folder ${PROJECT_SOURCE_DIR}/src/replay/script/stage)
file(GLOB stage_sources CONFIGURE_DEPENDS ${stage_folder}/*.[cS])
foreach(part fire memory stacks tables)
    list(APPEND stage_sources ${PROJECT_SOURCE_DIR}/src/inject/resident/${part}.agent.c)
endforeach()
file(GLOB stage_inputs CONFIGURE_DEPENDS
    ${stage_folder}/* src/replay/script/sources.h src/inject/resident/* src/runtime/*.h)
add_custom_command(OUTPUT ${generated}/stage.elf ${generated}/stage.bin
    COMMAND gcc -std=gnu17 -O2 -Wall -Wextra -Wconversion -Wshadow -Wno-missing-field-initializers
        -D_GNU_SOURCE -DCODE_IS_UNPATCHED -U_FORTIFY_SOURCE -ffreestanding -nostdlib -static -fno-pic
        -no-pie -mgeneral-regs-only -mstringop-strategy=loop -fno-stack-protector
        -fcf-protection=none -fno-asynchronous-unwind-tables -ffunction-sections
        -I${PROJECT_SOURCE_DIR}/src -Wl,--build-id=none,--gc-sections,-T,${stage_folder}/stage.ld
        ${stage_sources} -o ${generated}/stage.elf
    COMMAND ${CMAKE_OBJCOPY} -O binary ${generated}/stage.elf ${generated}/stage.bin
    DEPENDS ${stage_inputs} ${agent_inputs}
    VERBATIM)
embed_files(replay agent_images agent_image_count ${generated}/agent.bin ${generated}/stage.bin)
embed_files(trace recorded_libraries recorded_library_count
    ${PROJECT_SOURCE_DIR}/src/trace/recorded/recorded.d)

# The resident runs inside traced programs, at any address and whatever the direction flag says.
if(CMAKE_C_COMPILER_ID STREQUAL "GNU")
    set(no_string_instructions -mstringop-strategy=loop)
endif()
file(GLOB resident_sources CONFIGURE_DEPENDS src/inject/resident/*.[cS])
file(GLOB resident_inputs CONFIGURE_DEPENDS src/inject/resident/* src/runtime/*.h)
add_custom_command(OUTPUT ${generated}/resident.elf ${generated}/resident.bin
    COMMAND ${CMAKE_C_COMPILER} -std=gnu17 -O2 -Wall -Wextra -Wconversion -Wshadow
        -Wno-missing-field-initializers $<$<BOOL:${UNSTIR_WERROR}>:-Werror>
        -D_GNU_SOURCE -ffreestanding -nostdlib
        -static -fpie -no-pie -mgeneral-regs-only -fno-stack-protector -fcf-protection=none
        -fno-asynchronous-unwind-tables -fno-jump-tables -U_FORTIFY_SOURCE
        ${no_string_instructions} -I${PROJECT_SOURCE_DIR}/src
        -Wl,--build-id=none,-T,${PROJECT_SOURCE_DIR}/src/inject/resident/resident.ld
        ${resident_sources} -o ${generated}/resident.elf
    COMMAND ${CMAKE_OBJCOPY} -O binary ${generated}/resident.elf ${generated}/resident.bin
    DEPENDS ${resident_inputs}
    COMMAND_EXPAND_LISTS VERBATIM)
embed_files(inject resident_images resident_image_count ${generated}/resident.bin)
