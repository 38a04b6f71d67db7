# shellcheck shell=bash
# The certificates of the test servers and their clients. docs/development.md lists the files.

# new_certificate NAME COMMON_NAME [OPTION...]: writes NAME.pem and NAME.key, self-signed unless the options name a CA.
new_certificate() {
  openssl req -x509 -newkey rsa:2048 -noenc -days 3650 -subj "/CN=$2" -keyout "$1.key" -out "$1.pem" "${@:3}"
}

create_certificates() (
  local folder=$1 password name
  local leaf=(-CA ca.pem -CAkey ca.key -addext 'basicConstraints=CA:FALSE')
  password=$(new_password)
  mkdir -p "$folder"
  cd "$folder" || exit
  trap '[[ -e env ]] || cat log >&2' EXIT
  {
    new_certificate ca "etl-engine test CA"
    new_certificate other-ca "etl-engine unrelated CA"
    new_certificate server localhost "${leaf[@]}" -addext 'subjectAltName=DNS:localhost,IP:127.0.0.1'
    new_certificate client etl "${leaf[@]}"
    for name in server client; do
      openssl pkcs12 -export -in $name.pem -inkey $name.key -certfile ca.pem -passout "pass:$password" -out $name.p12
    done
    openssl pkcs12 -export -nokeys -in ca.pem -passout "pass:$password" -out ca.p12
    openssl pkcs8 -topk8 -in client.key -passout "pass:$password" -out client-encrypted.key
  } &>log
  exports TLS_DIR="$folder" TLS_PASSWORD="$password" >"$folder/env"
)
