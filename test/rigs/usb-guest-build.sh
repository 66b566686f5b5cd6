# Makes DIR/vmlinuz and DIR/initrd for the USB guest. Debian's packages are only unpacked, never installed.
# Usage: bash usb-guest-build.sh DIR
set -euo pipefail
rigs=$(cd "$(dirname "$0")" && pwd)
mkdir -p "$1"
guest=$(cd "$1" && pwd)
work=$(mktemp -d "$guest/work.XXXXXX")
trap 'rm -rf "$work"' EXIT
cd "$work"

kernel=$(LC_ALL=C apt-cache depends linux-image-amd64 | awk '/Depends: linux-image/ { print $2 }')
apt-get -qq download "$kernel" busybox-static kmod udev
for package in *.deb; do dpkg -x "$package" unpacked; done
modules=$(echo unpacked/lib/modules/*)
# kmod acts as depmod under that name, and only writes index files into the unpacked tree.
(exec -a depmod unpacked/bin/kmod -b "$work/unpacked" "$(basename "$modules")")

umask 022
mkdir -p root/{bb,modules,usr,proc,sys,dev,tmp,run,root,etc/udev/rules.d}
for link in bin sbin lib lib64; do ln -s "usr/$link" "root/$link"; done
cp unpacked/bin/{busybox,udevadm} root/bb/
ln -s udevadm root/bb/systemd-udevd
cp unpacked/lib/udev/rules.d/{50-udev-default,60-serial}.rules root/etc/udev/rules.d/
printf 'root:x:0:0::/root:/bin/sh\nmaker:x:1000:1000::/tmp:/bin/sh\n' >root/etc/passwd
printf 'root:x:0:\ntty:x:5:\ndialout:x:20:\nmaker:x:1000:\n' >root/etc/group
install -m 755 "$rigs/usb-guest-init.sh" root/init

# /etc/modules lists each module after those that it depends on.
for name in virtio_pci virtio_console 9pnet_virtio 9p vhci-hcd ftdi_sio ch341 cp210x cdc-acm; do
  grep "/$name.ko:" "$modules/modules.dep" | tr -d : | tr ' ' '\n' | tac
done | awk '!seen[$0]++' | while read -r file; do
  cp "$modules/$file" root/modules/
  basename "$file"
done >root/etc/modules

(cd root && find . | ../unpacked/bin/busybox cpio -o -H newc) >initrd
mv unpacked/boot/vmlinuz-* "$guest/vmlinuz"
mv initrd "$guest/initrd"
