// RPC calls through the bridge, and browser authentication.

const KEY_STORAGE_NAME = "doorkeep.key";

export class RpcError extends Error {
  /**
   * @param {string} message
   * @param {string | null} [code] the stable error code, such as "not_signed_in"; null if the error has none
   */
  constructor(message, code) {
    super(message);
    this.code = code;
  }
}

/** `signIn` loads it before any view is rendered. @type {RpcResponses["console/About"]} */
export const consoleInfo = { trace_url: "", glossary: { levels: {}, modes: {}, reasons: {} } };

/**
 * @template {keyof RpcResponses} Method
 * @param {Method} method
 * @param {object} [request]
 * @returns {Promise<RpcResponses[Method]>}
 */
export async function callRpc(method, request = {}, key = localStorage.getItem(KEY_STORAGE_NAME)) {
  const headers = { authorization: `Bearer ${key}`, "content-type": "application/json" };
  const response = await fetch(`api/${method}`, {
    method: "POST",
    headers,
    body: JSON.stringify(request),
  }).catch(() => {
    throw new RpcError("The console has stopped. Start it again with `doorkeep console`.");
  });
  const body = await response.json();
  if (response.ok) return body;
  if (response.status === 401 && method !== "console/SignIn") dispatchEvent(new Event("signedout"));
  throw new RpcError(body.error, body.code);
}

/** Exchanges the login code in the URL fragment for a key, unless the stored key is still valid. */
export async function signIn() {
  const code = new URLSearchParams(location.hash.slice(1)).get("login");
  if (code) history.replaceState(null, "", location.pathname);
  const loadConsoleInfo = async () => Object.assign(consoleInfo, await callRpc("console/About"));
  await loadConsoleInfo().catch(async (error) => {
    if (!code) throw error;
    localStorage.setItem(KEY_STORAGE_NAME, (await callRpc("console/SignIn", {}, code)).key);
    await loadConsoleInfo();
  });
}

export async function signOut() {
  await callRpc("console/SignOut");
  localStorage.removeItem(KEY_STORAGE_NAME);
  dispatchEvent(new Event("signedout"));
}

/** @param {unknown} error */
export function toRpcError(error) {
  return error instanceof RpcError
    ? error
    : new RpcError(error instanceof Error ? error.message : String(error));
}
