# Together the two pods run two threads for each CPU, above the hard bound of 1.8, on a node of any size.
# The one that moves runs half a thread for each CPU, so that another node has room for it.
cpus=$(nproc)
case $1 in
  moves) threads=$((cpus / 2)) ;;
  stays) threads=$((2 * cpus - cpus / 2)) ;;
esac

trap exit TERM
echo "burning $threads threads for 10 minutes"
for _ in $(seq "$threads"); do
  timeout 600 sh -c 'while :; do :; done' &
done
wait
# The Job ends here. The Deployment's pod would be restarted, and burn again.
if [ "$1" = moves ]; then
  sleep infinity &
  wait
fi
