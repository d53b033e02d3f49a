// Requests to the server.

/** The server answered, and said no. Any other error means that it could not be reached. */
export class Refusal extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

export async function send(path, method = "GET", body = undefined) {
  const response = await fetch(`api/${path}`, { method, body });
  if (response.ok) return response;
  const found = await response.json().catch(() => ({}));
  throw new Refusal(found.error ?? "The server failed. Its terminal says why.", response.status);
}

export const get = async (path) => (await send(path)).json();
export const post = async (path, data = {}) => (await send(path, "POST", JSON.stringify(data))).json();

export const explain = (error) =>
  error instanceof Refusal ? error.message : "The server cannot be reached. Start sctg serve again.";
