# cmake -DOUTPUT=FILE.c -DARRAY=NAME -DCOUNT=NAME -DFILES=A;B -P embed.cmake
# Writes the files as an array of `struct embedded_file`.

set(contents "")
set(rows "")
set(index 0)
foreach(path IN LISTS FILES)
    cmake_path(GET path FILENAME name)
    file(SIZE "${path}" size)
    file(READ "${path}" hex HEX)
    string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${hex}")
    string(APPEND contents "static _Alignas(8) const char file_${index}[] = \"${escaped}\";\n")
    string(APPEND rows "    { \"${name}\", file_${index}, ${size} },\n")
    math(EXPR index "${index} + 1")
endforeach()

file(WRITE "${OUTPUT}" "#include \"base/embedded.h\"

${contents}
const struct embedded_file ${ARRAY}[] = {
${rows}    { 0 },
};
const size_t ${COUNT} = ${index};
")
