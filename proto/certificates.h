// A farm's own certificate authority, and the server's certificate that it signs.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace hone {

// Writes server.pem and server.key for these names and addresses. They are signed by the folder's ca.pem and
// ca.key, which are made if it has none; so agents and users keep their ca.pem when the server's is renewed.
// Says whether the authority is new.
bool make_certificates(const std::filesystem::path& folder, const std::vector<std::string>& hosts);

// Throws unless the key is the certificate's, and the certificate is valid now.
void check_server_certificate(const std::filesystem::path& certificate, const std::filesystem::path& key);

// The file's text. One that holds no certificate is bad input.
std::string read_certificates(const std::filesystem::path& file);

}  // namespace hone
