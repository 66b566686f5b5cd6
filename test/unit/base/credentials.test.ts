import fc from "fast-check";
import { expect, test } from "vitest";
import { findCredentials, maskCredentials } from "../../../src/base/credentials.ts";

/** Each credential is marked «so». */
test.each([
  "sshpass -p «s3cret» ssh -p 22 pi@box",
  "/usr/bin/sshpass -v -p«s3cret» scp -p a pi@box:b",
  "sshpass -p '«two words»' ssh box",
  "sshpass -f file ssh -p 2222 box",
  'tool --password «s3cret» --port 22 --api-key="«k 1»" --token=«abc»',
  "env TOKEN=«abc» WIFI_PASS='«a b»' PGPASSWORD=«x9» PATH=/bin make",
  `sh -c 'export GITHUB_TOKEN=«ghp_1»; sshpass -p "«a b»" ssh -p 22 box'`,
  `bash -c "TOKEN=«abc» run --fast"`,
  `ssh box "sh -c 'mysql -u me -p«s3cret» db'"`,
  "git clone https://me:«p@ss»@example.com/a.git",
  "lftp me:«s3cret»@10.0.0.2",
  "curl 'https://example.com/?a=1&access_token=«abc»&b=2'",
  "curl -u me:«s3cret» -H 'Authorization: Bearer «abc.def»' example.com",
  `curl -d '{"password": "«s3cret»"}' example.com`,
  "mount -o user=me,password=«s3cret»,ro //a/b /mnt",
  `cmake -DWIFI_PASSWORD=\\"«s3cret»\\" .`,
  "mosquitto_pub -p 1883 -P «s3cret» -t a",
  "espota.py -p 3232 --auth=«s3cret» -f a.bin",
  "echo «s3cret» | sudo -S reboot",
  "echo 'root:«s3cret»' | chpasswd",
  "wpa_passphrase home «s3cret» > wpa.conf",
  "nmcli dev wifi connect home password «s3cret»",
  "openssl rsa -passin pass:«s3cret» -in a.pem",
  "wifi connect -s home -p «s3cret» -k 1",
  'AT+CWJAP="home","«s3cret»"',
  "ssh -p 22 -o PasswordAuthentication=no -J a@jump:22,b@other me@box",
  "mkdir -p out && docker run -p 80:80 img:1@sha256:abc",
  "tool --password-file a --no-password b --password --verbose --token=$TOKEN",
  "set low_pass=1000 BYPASS=12 max_tokens=50 PWD=/a key=7",
  "mysql -p db; grep password /etc/login.defs",
  "connect(ssid, password='«s3cret»', token=stored, secret=12345, auth=None)",
  `connect(password="«s3cret»",timeout=5)`,
  `os.system("TOKEN=«abc» run --password «s3cret»")`,
  "(TOKEN=«abc» make); x=$(TOKEN=«abc» make)",
  "password=input()",
  "curl --auth basic --private-key keys/signing.pem --secret /run/secrets/a auth=wpa2 OLD_PWD=/usr/lib",
  "west build -- -DCONFIG_WIFI_CREDENTIALS=y",
  "deno add npm:react@latest; at 12:30@home",
  "fdt print /soc/i2c:eeprom@50 http://box:8080/a@b",
])("%s", (marked) => {
  const masked = marked.replace(/«(.*?)»/g, (_, secret) => "*".repeat(secret.length));
  expect(maskCredentials(marked.replace(/[«»]/g, ""))).toBe(masked);
});

test("whatever the text, credentials are in order and inside it", () => {
  const unit = fc.constantFrom(..."'\"\\ =:@|,\n", "sshpass", "-p", "TOKEN", "--password", "ab", "curl -u", "://");
  fc.assert(
    fc.property(fc.string({ unit, maxLength: 30 }), (text) => {
      const edges = findCredentials(text).flatMap(({ start, end }) => [start, end]);
      expect([0, ...edges, text.length].toSorted((a, b) => a - b)).toEqual([0, ...edges, text.length]);
    }),
    { numRuns: 2000 },
  );
});
