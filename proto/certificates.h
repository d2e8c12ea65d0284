// A farm's own certificate authority, and the server's certificate that it signs.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace hone {

// Writes server.pem and server.key for these host names and addresses. The certificate is signed with the
// folder's ca.pem and ca.key, which are created only if missing, so renewing it does not invalidate the
// ca.pem that agents and users have. Returns whether the authority was created.
bool make_certificates(const std::filesystem::path& folder, const std::vector<std::string>& hosts);

// Throws unless the key is the certificate's, and the certificate is valid now.
void check_server_certificate(const std::filesystem::path& certificate, const std::filesystem::path& key);

// Returns the file's text. A file that holds no certificate is bad input.
std::string read_certificates(const std::filesystem::path& file);

}  // namespace hone
