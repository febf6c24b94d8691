package group

import (
	"errors"
	"fmt"
)

// refine leaves a partition with its owner until the member that is due to take
// it has caught up. Only a member that reports progress can be waited for.
func refine(r *round, target placement) placement {
	type move struct {
		partition
		to int
	}
	refined, slots := r.emptyPlacement(), r.rules.budget()
	var held, fresh []move
	for to, member := range r.members {
		for _, tp := range sorted(target[to].active) {
			from, owned := r.keeper(tp)
			switch {
			case !owned || from == to || r.rules.budget() == 0 || member.support == unsupported:
				refined[to].active[tp] = true
			case member.support == supported && member.warms(tp) && member.warmUps[tp].caughtUp(r.rules.AcceptableLag):
				refined[to].active[tp] = true
				slots-- // it goes on warming until the owner has let go
			default:
				refined[from].active[tp] = true
				if member.warms(tp) {
					held = append(held, move{tp, to})
				} else if member.support == supported {
					fresh = append(fresh, move{tp, to})
				}
			}
		}
	}
	for _, m := range append(held, fresh...) {
		if slots--; slots >= 0 {
			refined[m.to].warmUps[m.partition] = true
		}
	}
	return refined
}

// guard checks a refinement, so that a fault in the refiner costs a cold
// hand-over rather than a partition.
func (r *round) guard(target, refined placement) error {
	if len(refined) != len(target) {
		return errors.New("it has other members than the target")
	}
	due, active, warmUps := set{}, set{}, 0
	for _, s := range target {
		for tp := range s.active {
			due[tp] = true
		}
	}
	for i, member := range r.members {
		for tp := range refined[i].active {
			switch {
			case active[tp]:
				return fmt.Errorf("%v is active twice", tp)
			case !due[tp] || !member.wants(tp.Topic):
				return fmt.Errorf("%v is not for member %s to have", tp, member.id)
			}
			active[tp] = true
		}
		for tp := range refined[i].warmUps {
			switch warmUps++; {
			case member.support == unsupported, member.support == supportUnknown && !member.warms(tp):
				return fmt.Errorf("member %s is given a warm-up of %v, but is not known to support warm-ups", member.id, tp)
			case refined[i].active[tp] || !due[tp] || !member.wants(tp.Topic):
				return fmt.Errorf("%v is not for member %s to warm up", tp, member.id)
			}
		}
	}
	if lost := due.minus(active); len(lost) > 0 {
		return fmt.Errorf("%v is active nowhere", sorted(lost)[0])
	}
	if warmUps > r.rules.budget() {
		return fmt.Errorf("it has %d warm-ups, and the limit is %d", warmUps, r.rules.budget())
	}
	return nil
}
