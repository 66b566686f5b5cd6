export const UI_ENDED = "benchwire ui has ended. Run it again, and open the new address that it prints.";

export interface Socket<Input> {
  send(input: Input): void;
  /** Closes the socket. No callback runs afterwards. */
  close(): void;
}

/** `route` is relative to the page, whose address holds the token. */
export function openSocket<Message, Input>(
  route: string,
  take: (message: Message) => void,
  ended: () => void,
): Socket<Input> {
  const socket = new WebSocket(new URL(route, location.href.replace(/^http/, "ws")));
  socket.onmessage = ({ data }) => take(JSON.parse(data));
  socket.onclose = ended;
  return {
    send(input) {
      const send = (): void => socket.send(JSON.stringify(input));
      if (socket.readyState === WebSocket.OPEN) send();
      else if (socket.readyState === WebSocket.CONNECTING) socket.addEventListener("open", send);
    },
    close() {
      socket.onmessage = socket.onclose = null;
      socket.close();
    },
  };
}
