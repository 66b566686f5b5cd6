import { join } from "node:path";
import { copyExample, type Fixture } from "../../support/manual/fixture.ts";

export default {
  rigs: ["avr-gcc"],
  setUp({ home }) {
    const prefix = join(home, "npm");
    copyExample("uno-hello", join(prefix, "lib/node_modules/benchwire/examples/uno-hello"));
    return { env: { npm_config_prefix: prefix }, varying: [/(?<=bytes_(written|used): )\d+/g] };
  },
} satisfies Fixture;
