# Hands one scenario to forking.py, and ends as that run of the client did.
exec 3<>"/dev/tcp/127.0.0.1/$1"
printf '%s\n' "$MCP_CONFORMANCE_SCENARIO" "${MCP_CONFORMANCE_CONTEXT:-}" "$2" >&3
read -r status <&3
cat <&3 >&2
exit "${status:-1}"
