import { expect, test } from "vitest";
import { endsWithPasswordRequest, isPasswordPrompt } from "../../../src/connection/password-prompt.ts";

test.each([
  "Password: ",
  "pi@10.0.0.2's password: ",
  "(pi@box) Password:",
  "[sudo] password for pi: ",
  "[sudo] Passwort für pi: ",
  "[sudo] pi 的密码：",
  "Password for 'https://me@example.com:8443': ",
  "Enter passphrase for key '/home/pi/.ssh/id_ed25519': ",
  "Enter passphrase (empty for no passphrase): ",
  "Enter same passphrase again: ",
  "Retype new password: ",
  "Enter PEM pass phrase:",
  "Enter PIN for ECDSA-SK key: ",
  "Please enter passphrase for disk root: (press TAB for no echo) ",
  'Enter password "a" in 2 seconds to stop autoboot',
  "Password> ",
  "wifi_password: ",
  "Type your password and press Enter: ",
  "WiFi password: ***",
])("%j asks for a password", (line) => expect(isPasswordPrompt(line)).toBe(true));

test.each([
  "pi@box:~/passwords$ ",
  "~/password> ",
  "Wrong password. box login: ",
  "Change the password for pi? [y/N]: ",
  "Password file: ",
  "Password: changed",
  "Enter pin: ",
  "GPIO PIN: ",
  "bypass: ",
  "next_token: ",
])("%j does not", (line) => expect(isPasswordPrompt(line)).toBe(false));

test.each([
  ["Enter the WiFi password:\r\n", true],
  ["Password: [   12.345678] eth0: link up\r\n[   12.4] eth0: ready\r\n", true],
  ["Give root password for maintenance\r\n(or press Control-D to continue): ", true],
  ["ssid: home\r\npassword: \r\n", false],
  ["Enter password:\r\ntimed out\r\n", false],
  ["The password has been changed.\r\n", false],
])("output that ends as %j", (output, asks) => expect(endsWithPasswordRequest(output)).toBe(asks));
