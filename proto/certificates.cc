#include "proto/certificates.h"

#include <arpa/inet.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <cstring>
#include <memory>

#include "support/error.h"
#include "support/files.h"
#include "support/hash.h"
#include "support/text.h"

namespace hone {
namespace {

namespace fs = std::filesystem;

using Key = std::unique_ptr<EVP_PKEY, void (*)(EVP_PKEY*)>;
using Certificate = std::unique_ptr<X509, void (*)(X509*)>;
using Buffer = std::unique_ptr<BIO, int (*)(BIO*)>;

constexpr int kAuthorityDays = 7300;
constexpr int kServerDays = 825;

struct Identity {
  Key key;
  Certificate certificate;
};

Buffer buffer_of(const std::string& text) {
  return {BIO_new_mem_buf(text.data(), static_cast<int>(text.size())), BIO_free};
}

Certificate parse_certificate(const std::string& text, const fs::path& file) {
  Certificate certificate(PEM_read_bio_X509(buffer_of(text).get(), nullptr, nullptr, nullptr), X509_free);
  if (!certificate) throw bad_input(file.string() + " holds no certificate in PEM form");
  return certificate;
}

Identity read_identity(const fs::path& certificate, const fs::path& key) {
  const std::string key_text = read_file(key);
  const auto no_passphrase = [](char* /*into*/, int /*size*/, int /*writing*/, void* /*context*/) {
    return -1;
  };
  Identity identity{
      {PEM_read_bio_PrivateKey(buffer_of(key_text).get(), nullptr, no_passphrase, nullptr), EVP_PKEY_free},
      parse_certificate(read_file(certificate), certificate)};
  if (!identity.key) throw bad_input(key.string() + " holds no private key in PEM form without a passphrase");
  if (X509_check_private_key(identity.certificate.get(), identity.key.get()) != 1)
    throw bad_input(key.string() + " is not the key of " + certificate.string());
  if (X509_cmp_current_time(X509_get0_notAfter(identity.certificate.get())) < 0)
    throw bad_input(certificate.string() + " has expired; `hone certs` makes a new one");
  if (X509_cmp_current_time(X509_get0_notBefore(identity.certificate.get())) > 0)
    throw bad_input(certificate.string() + " is not valid yet; is this machine's clock right?");
  return identity;
}

void write_identity(const Identity& identity, const fs::path& certificate, const fs::path& key) {
  const auto write = [](const fs::path& file, fs::perms access, const std::function<int(BIO*)>& print) {
    const Buffer buffer(BIO_new(BIO_s_mem()), BIO_free);
    ensure(print(buffer.get()) == 1, "OpenSSL writes PEM");
    char* bytes = nullptr;
    const auto size = static_cast<size_t>(BIO_get_mem_data(buffer.get(), &bytes));
    const TemporaryFolder hidden(file.parent_path());
    write_file(hidden.path() / "new", {bytes, size});
    fs::permissions(hidden.path() / "new", access);
    sync_to_disk(hidden.path() / "new");
    fs::rename(hidden.path() / "new", file);
    sync_to_disk(file.parent_path());
  };
  const fs::perms owner = fs::perms::owner_read | fs::perms::owner_write;
  write(key, owner, [&](BIO* out) {
    return PEM_write_bio_PrivateKey(out, identity.key.get(), nullptr, nullptr, 0, nullptr, nullptr);
  });
  write(certificate, owner | fs::perms::group_read | fs::perms::others_read,
        [&](BIO* out) { return PEM_write_bio_X509(out, identity.certificate.get()); });
}

// With no issuer, the certificate is self-signed.
Identity make_identity(const std::string& name, int days, const Identity* issuer,
                       std::vector<std::pair<int, std::string>> extensions) {
  Identity made{{EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"), EVP_PKEY_free}, {X509_new(), X509_free}};
  ensure(made.key && made.certificate, "OpenSSL makes a key");
  const Identity& signer = issuer != nullptr ? *issuer : made;
  X509* const certificate = made.certificate.get();
  uint64_t serial = 0;
  std::memcpy(&serial, random_bytes(sizeof(serial)).data(), sizeof(serial));
  X509_set_version(certificate, X509_VERSION_3);
  ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), serial | 1);
  // Valid from yesterday, for a device whose clock is behind.
  X509_time_adj_ex(X509_getm_notBefore(certificate), -1, 0, nullptr);
  X509_time_adj_ex(X509_getm_notAfter(certificate), days, 0, nullptr);
  X509_set_pubkey(certificate, made.key.get());
  X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), "CN", MBSTRING_ASC,
                             reinterpret_cast<const unsigned char*>(name.c_str()), -1, -1, 0);
  X509_set_issuer_name(certificate, X509_get_subject_name(signer.certificate.get()));

  X509V3_CTX context{};
  X509V3_set_ctx(&context, signer.certificate.get(), certificate, nullptr, nullptr, 0);
  extensions.emplace_back(NID_subject_key_identifier, "hash");
  if (issuer != nullptr) extensions.emplace_back(NID_authority_key_identifier, "keyid");
  for (const auto& [kind, value] : extensions) {
    const std::unique_ptr<X509_EXTENSION, void (*)(X509_EXTENSION*)> extension(
        X509V3_EXT_conf_nid(nullptr, &context, kind, value.c_str()), X509_EXTENSION_free);
    ensure(extension && X509_add_ext(certificate, extension.get(), -1) == 1,
           "a certificate takes its extensions");
  }
  ensure(X509_sign(certificate, signer.key.get(), EVP_sha256()) > 0, "OpenSSL signs a certificate");
  return made;
}

std::string alternative_name(const std::string& host) {
  in6_addr number{};
  if (inet_pton(AF_INET, host.c_str(), &number) == 1 || inet_pton(AF_INET6, host.c_str(), &number) == 1)
    return "IP:" + host;
  if (!is_plain_word(host) || host.find_first_of("+@") != std::string::npos)
    throw bad_input("'" + host + "' is neither a host's name nor an IP address; leave out any port");
  return "DNS:" + host;
}

// An overwritten private key is lost for good, so the only key that may be replaced is that of a server
// certificate which this authority signed.
void check_replaceable(const fs::path& folder, const Identity& authority, bool is_new) {
  const fs::path server = folder / "server.pem";
  const bool is_renewal =
      fs::exists(server) &&
      X509_verify(parse_certificate(read_file(server), server).get(), authority.key.get()) == 1;
  for (const std::string_view name : {"ca.key", "server.pem", "server.key"}) {
    if (fs::exists(folder / name) && (name == "ca.key" ? is_new : !is_renewal)) {
      throw bad_input((folder / name).string() +
                      " would be replaced, and does not come from a ca.pem beside it; choose another -o");
    }
  }
}

}  // namespace

bool make_certificates(const fs::path& folder, const std::vector<std::string>& hosts) {
  std::string names = "DNS:localhost,IP:127.0.0.1,IP:::1";
  for (const std::string& host : hosts) names += "," + alternative_name(host);
  std::error_code ignored;  // If this fails, writing the files reports the cause.
  fs::create_directories(folder, ignored);

  const bool is_new = !fs::exists(folder / "ca.pem");
  const Identity authority =
      is_new ? make_identity("hone farm " + to_hex(random_bytes(4)), kAuthorityDays, nullptr,
                             {{NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
                              {NID_key_usage, "critical,keyCertSign"}})
             : read_identity(folder / "ca.pem", folder / "ca.key");
  check_replaceable(folder, authority, is_new);
  if (is_new) write_identity(authority, folder / "ca.pem", folder / "ca.key");
  write_identity(make_identity("hone server", kServerDays, &authority,
                               {{NID_basic_constraints, "critical,CA:FALSE"},
                                {NID_key_usage, "critical,digitalSignature"},
                                {NID_ext_key_usage, "serverAuth"},
                                {NID_subject_alt_name, names}}),
                 folder / "server.pem", folder / "server.key");
  return is_new;
}

void check_server_certificate(const fs::path& certificate, const fs::path& key) {
  read_identity(certificate, key);
}

std::string read_certificates(const fs::path& file) {
  std::string text = read_file(file);
  parse_certificate(text, file);
  return text;
}

}  // namespace hone
