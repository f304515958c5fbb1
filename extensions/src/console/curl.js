/**
 * A request as a command for a POSIX shell. It reads the token from `MCP_TOKEN`.
 * @param {import("./http.js").Post} request
 * @returns {string}
 */
export function asCurl({ url, headers, body, token }) {
  return [
    `curl -sSN ${shellQuoted(url)}`,
    ...(token ? ['-H "Authorization: Bearer $MCP_TOKEN"'] : []),
    ...Object.entries(headers).map(([name, value]) => `-H ${shellQuoted(`${name}: ${value}`)}`),
    `--data-raw ${shellQuoted(body)}`,
  ].join(" \\\n  ");
}

/**
 * @param {string} text
 * @returns {string}
 */
function shellQuoted(text) {
  return `'${text.replaceAll("'", "'\\''")}'`;
}
