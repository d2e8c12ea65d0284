# cmake -DINPUT=FILE -DOUTPUT=FILE.cc -DFUNCTION=NAME -P Embed.cmake
# Writes a source that defines `std::string_view hone::NAME()`, which gives the file's bytes.
file(READ "${INPUT}" digits HEX)
file(SIZE "${INPUT}" size)
string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${digits}")
file(WRITE "${OUTPUT}" "#include <string_view>
namespace hone {
std::string_view ${FUNCTION}() { return {\"${escaped}\", ${size}}; }
}
")
