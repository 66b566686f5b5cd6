// Runs the board in a thread of its own so that it never delays other connections.
import { type MessagePort, parentPort, workerData } from "node:worker_threads";
import { BoardClock } from "./board-clock.ts";
import type { BoardMessage, BoardRequest, BoardStart } from "./board-messages.ts";
import { Enclosure } from "./enclosure.ts";
import { Pins } from "./pins.ts";
import { SerialWire } from "./serial-wire.ts";
import { Uno } from "./uno.ts";

const host = parentPort as MessagePort;
const start: BoardStart = workerData;
const wire = new SerialWire(start.settings);
const clock = new BoardClock(start.speed);
const pins = new Pins();
const uno = new Uno(start.flash, [wire, pins, new Enclosure()], clock.nowMs());
let timer: NodeJS.Timeout | undefined;
let immediate: NodeJS.Immediate | undefined;

function tell(message: BoardMessage): void {
  host.postMessage(message);
}

function advance(): void {
  clearTimeout(timer);
  clearImmediate(immediate);
  const boardRestMs = uno.advance(clock.nowMs());
  const traffic = wire.collect();
  if (traffic) tell(traffic);
  if (boardRestMs > 0 && clock.takeTick()) tell("tick");
  const restMs = boardRestMs && clock.hostMsFor(boardRestMs);
  if (restMs === 0) immediate = setImmediate(advance);
  // Look again soon after traffic: more usually follows, even if the firmware sleeps between bytes.
  else if (traffic) timer = setTimeout(advance, 1);
  else if (Number.isFinite(restMs)) timer = setTimeout(advance, restMs);
}

function carryOut(request: BoardRequest): void {
  if (request.type === "send") wire.send(request.bytes);
  else if (request.type === "configure") wire.settings = request.settings;
  else if (request.type === "load") uno.load(request.flash);
  else if (request.type === "pins") pins.drive(request.drives);
  else if (request.type === "reset") uno.reset(clock.nowMs());
  else if (request.type === "drop_queue") wire.dropQueue();
  else if (request.type === "tick_every") clock.tickEvery(request.ms);
  else if (request.type === "tick_seen") clock.resume();
}

host.on("message", (request: BoardRequest) => {
  advance();
  carryOut(request);
  advance();
  if (request.type === "pins") tell(pins.read());
  tell("done");
});
advance();
