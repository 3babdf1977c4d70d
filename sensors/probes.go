package sensors

import (
	"io/fs"
	"path"
	"regexp"
	"runtime"
	"slices"
	"time"

	"github.com/shirou/gopsutil/v3/cpu"
	"github.com/shirou/gopsutil/v3/disk"
	"github.com/shirou/gopsutil/v3/mem"
	"github.com/shirou/gopsutil/v3/net"

	"github.com/sluice/sluice/model"
)

// rates turns a sensor of running totals into one of amounts per second.
func rates(totals func() (Readings, error)) func(time.Time) (Readings, error) {
	var before Readings
	var then time.Time
	return func(now time.Time) (Readings, error) {
		after, err := totals()
		perSecond := Readings{}
		for metric, total := range after {
			// A total falls when a device goes away.
			if earlier, ok := before[metric]; ok && total >= earlier && now.After(then) {
				perSecond[metric] = (total - earlier) / now.Sub(then).Seconds()
			}
		}
		before = after
		then = now
		return perSecond, err
	}
}

// cpuSensor reads the share in use of the CPUs that this process's group may have.
func cpuSensor(group *cgroup) func(time.Time) (Readings, error) {
	var cores float64
	busy := rates(func() (Readings, error) {
		perCore, err := cpu.Times(true)
		if err != nil {
			return nil, err
		}
		var seconds float64
		cores, seconds = group.cpu(float64(runtime.NumCPU()))
		if cores >= float64(len(perCore)) || seconds == 0 { // The group has no limit of its own.
			cores = float64(len(perCore))
			seconds = 0
			for _, t := range perCore {
				seconds += t.User + t.Nice + t.System + t.Irq + t.Softirq + t.Steal
			}
		}
		return Readings{model.MetricCPU: seconds}, nil
	})
	return func(now time.Time) (Readings, error) {
		readings, err := busy(now)
		for metric, inUse := range readings {
			readings[metric] = min(100, 100*inUse/cores)
		}
		return readings, err
	}
}

func memorySensor(group *cgroup) func(time.Time) (Readings, error) {
	return func(time.Time) (Readings, error) {
		machine, err := mem.VirtualMemory()
		if err != nil {
			return nil, err
		}
		limit, used := group.memory()
		if limit >= float64(machine.Total) {
			limit = float64(machine.Total)
			used = float64(machine.Total - machine.Available)
		}
		return Readings{model.MetricMemory: min(100, 100*used/limit)}, nil
	}
}

// Traffic through these devices never leaves the machine, or passes through another device as well.
var (
	virtualNetwork = regexp.MustCompile(
		`^(lo|veth|docker|br-|bridge|virbr|vnet|bond|team|u?tun|tap|wg|tailscale|cali|cni|cilium|lxc|flannel|vxlan)|\.`)
	virtualDisk = regexp.MustCompile(`^(loop|z?ram|dm-|md)|^(sd|vd|xvd|hd)[a-z]+\d|\dp\d+$`)
)

// externalDevices picks the network devices whose traffic leaves the machine, so that no byte counts twice.
// Linux says which are hardware. In a container, and on other systems, none is, and names must tell.
func externalDevices(root fs.FS, all []net.IOCountersStat) []net.IOCountersStat {
	hardware := slices.DeleteFunc(slices.Clone(all), func(d net.IOCountersStat) bool {
		_, err := fs.Stat(root, path.Join("sys/class/net", d.Name, "device"))
		return err != nil
	})
	if len(hardware) > 0 {
		return hardware
	}
	return slices.DeleteFunc(all, func(d net.IOCountersStat) bool { return virtualNetwork.MatchString(d.Name) })
}

func networkSensor(root fs.FS) func(time.Time) (Readings, error) {
	return rates(func() (Readings, error) {
		devices, err := net.IOCounters(true)
		if err != nil {
			return nil, err
		}
		totals := Readings{model.MetricNetworkIn: 0, model.MetricNetworkOut: 0}
		for _, d := range externalDevices(root, devices) {
			totals[model.MetricNetworkIn] += float64(d.BytesRecv)
			totals[model.MetricNetworkOut] += float64(d.BytesSent)
		}
		return totals, nil
	})
}

func diskSensor() func(time.Time) (Readings, error) {
	return rates(func() (Readings, error) {
		devices, err := disk.IOCounters()
		if err != nil {
			return nil, err
		}
		totals := Readings{model.MetricDiskRead: 0, model.MetricDiskWrite: 0}
		for name, d := range devices {
			if !virtualDisk.MatchString(name) {
				totals[model.MetricDiskRead] += float64(d.ReadBytes)
				totals[model.MetricDiskWrite] += float64(d.WriteBytes)
			}
		}
		return totals, nil
	})
}

func spaceSensor(dir string) func(time.Time) (Readings, error) {
	return func(time.Time) (Readings, error) {
		usage, err := disk.Usage(dir)
		if err != nil {
			return nil, err
		}
		return Readings{model.MetricDiskFree: float64(usage.Free)}, nil
	}
}
