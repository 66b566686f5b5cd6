import { copyExample, type Fixture } from "../../support/manual/fixture.ts";

export default { rigs: ["panics"], setUp: ({ project }) => copyExample("cortex-m", project) } satisfies Fixture;
