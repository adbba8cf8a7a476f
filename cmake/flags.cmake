# How code is compiled: `flags` for what ships, `flags_checked` for what tests link.

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()
# Assertions stay on: they guard code that runs as root and writes kernel programs.
set(CMAKE_C_FLAGS_RELWITHDEBINFO "-O2 -g")
set(CMAKE_C_STANDARD 17)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# A newer compiler's new warnings must not stop a user's build.
set(is_reference_compiler OFF)
if(CMAKE_C_COMPILER_ID STREQUAL "GNU" AND CMAKE_C_COMPILER_VERSION MATCHES "^12\\.")
    set(is_reference_compiler ON)
endif()
option(UNSTIR_WERROR "Treat warnings as errors" ${is_reference_compiler})
option(UNSTIR_FUZZ "Link fuzz targets with libFuzzer (needs clang)" OFF)

set(warnings
    -Wall -Wextra -Wshadow -Wconversion -Wformat=2 -Wundef -Wvla -Wwrite-strings
    -Wimplicit-fallthrough -Wno-missing-field-initializers
    "$<$<COMPILE_LANGUAGE:C>:-Wstrict-prototypes;-Wmissing-prototypes>"
    $<$<BOOL:${UNSTIR_WERROR}>:-Werror>)

add_library(flags_common INTERFACE)
target_include_directories(flags_common INTERFACE src)
target_compile_definitions(flags_common INTERFACE _GNU_SOURCE)
target_compile_options(flags_common INTERFACE ${warnings})

# Every shared library costs start-up time, so libbpf is linked in where its archive exists.
find_library(LIBBPF NAMES libbpf.a bpf REQUIRED)
find_library(LIBELF elf REQUIRED)
find_library(LIBZ z REQUIRED)
find_library(LIBIBERTY libiberty.a REQUIRED)
# Only recording and replay use these two, and --as-needed keeps them from the other programs.
find_library(LIBZYDIS Zydis REQUIRED)
find_library(LIBZSTD zstd REQUIRED)
set(system_libraries ${LIBBPF} ${LIBIBERTY} ${LIBELF} ${LIBZ} ${LIBZYDIS} ${LIBZSTD} m)

add_library(flags INTERFACE)
target_link_libraries(flags INTERFACE flags_common)
target_compile_options(flags INTERFACE -ffunction-sections -fdata-sections -fstack-protector-strong)
target_link_options(flags INTERFACE LINKER:--as-needed,--gc-sections,-O1,-z,relro,-z,now)

set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
add_library(flags_checked INTERFACE)
target_link_libraries(flags_checked INTERFACE flags_common)
target_compile_options(flags_checked INTERFACE ${sanitizers} -O1 -fno-omit-frame-pointer
    $<$<BOOL:${UNSTIR_FUZZ}>:-fsanitize=fuzzer-no-link>)
target_link_options(flags_checked INTERFACE ${sanitizers})
