import { startDevice } from "../../support/device.ts";
import type { Fixture } from "../../support/manual/fixture.ts";
import type { Reader } from "../../support/manual/reader.ts";

async function approve({ desk }: Reader): Promise<void> {
  const person = desk.terminal("approve");
  await person.sees("[y/N]");
  person.type("y\r");
  await person.sees("Approved.");
}

export default {
  setUp: () => ({
    standIns: { "/dev/ttyACM0": startDevice().path },
    varying: [/(?<="approval_id":")\w+/g],
    before: {
      'send {"data":"ERASE': (reader) => reader.call('open {"port":"/dev/ttyACM0"}'),
      'send {"data":"CAL 3","enter":true,"token"': approve,
    },
  }),
} satisfies Fixture;
