#!/bb/busybox sh
# The USB guest's first process. The kernel's command line sets $shares, $node and $agent.
[ $$ = 1 ] && [ -e /bb/busybox ] || exit 1
bb=/bb/busybox

$bb mount -t proc proc /proc
$bb mount -t sysfs sys /sys
$bb mount -t devtmpfs dev /dev
$bb chmod 755 /
$bb chmod 1777 /tmp
while read -r module; do $bb insmod "/modules/$module"; done </etc/modules

index=0
for folder in $($bb echo "$shares" | $bb tr : ' '); do
  $bb mkdir -p "$folder"
  $bb mount -t 9p -o ro,trans=virtio,version=9p2000.L,cache=loose,msize=512000 "share$index" "$folder"
  index=$((index + 1))
done

export PATH=/usr/bin:/usr/sbin:/bb HOME=/root
# The host's udev rules came with /usr, and are hidden.
[ ! -d /usr/lib/udev ] || $bb mount -t tmpfs none /usr/lib/udev
systemd-udevd --daemon
"$node" "$agent"
$bb poweroff -f
