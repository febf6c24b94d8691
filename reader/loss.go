package reader

import (
	"errors"
	"time"

	"github.com/karrow-go/karrow/consumerpool"
	"github.com/karrow-go/karrow/internal/base/offsetset"
	"github.com/karrow-go/karrow/internal/kafka/kclient"
	"github.com/karrow-go/karrow/offsetrange"
)

// resolve fits a range that did not come from a plan to the partition's log.
func (r *Reader) resolve() error {
	if r.rest.TopicID.IsZero() {
		// Nothing says that the partition ever existed, so its absence is a mistake, not a loss.
		if _, err := r.session.Client.Select(r.ctx, offsetrange.Partitions(r.rest.TopicPartition)); err != nil {
			return err
		}
	}
	rest, gaps, err := r.fit()
	if err != nil {
		return err
	}
	return r.skip(rest, gaps)
}

// fit asks the leader what is left of the range.
func (r *Reader) fit() (offsetrange.Range, []offsetrange.Gap, error) {
	client := r.session.Client
	logs, err := client.Logs(r.ctx, []offsetrange.TopicPartition{r.rest.TopicPartition})
	if err != nil {
		return r.rest, nil, err
	}
	fitted, gaps, err := client.Fit(r.ctx, []offsetrange.Range{r.rest}, logs)
	if err != nil {
		return r.rest, nil, err
	}
	return fitted[0], gaps, nil
}

// skip applies failOnDataLoss.
func (r *Reader) skip(rest offsetrange.Range, gaps []offsetrange.Gap) error {
	if err := r.session.Tolerate(r.ctx, gaps, r.options.AllowDataLoss); err != nil {
		return err
	}
	r.rest, r.gaps = rest, append(r.gaps, gaps...)
	return nil
}

// recover finds out what a consumer's complaint about the log amounts to, and
// goes on if it may. The complaint alone may be a broker's passing confusion.
func (r *Reader) recover(complaint error) error {
	if r.doubtedSince.IsZero() {
		r.doubtedSince = time.Now()
	}
	rest, gaps, err := r.fit()
	if kclient.Passing(err) { // no proof either way, until a leader answers
		complaint = err
	} else if err != nil {
		return err
	}
	if proof, ok := errors.AsType[*offsetrange.DataLossError](complaint); ok && len(gaps) == 0 && proof.Until == r.rest.Until {
		// The leader denies a truncation that its own record batches show.
		rest.Until, gaps = max(proof.From, rest.From), []offsetrange.Gap{proof.Gap}
	}
	if len(gaps) > 0 {
		r.doubtedSince = time.Time{}
	} else if time.Since(r.doubtedSince) > r.options.PollTimeout {
		return &consumerpool.TimeoutError{
			Topic: rest.Topic, Partition: rest.Partition, Offset: rest.From, Timeout: r.options.PollTimeout, Err: complaint,
		}
	}
	if err := r.skip(rest, gaps); err != nil {
		return err
	}
	if rest.Size() > 0 {
		r.consumer.Seek(rest)
		r.startSieve()
	}
	return nil
}

// startSieve expects the chosen records of what is left of the range.
func (r *Reader) startSieve() {
	if r.whole.Only.IsZero() {
		return
	}
	if r.sieve == nil {
		r.sieve = &offsetset.Sieve{}
	}
	r.sieve.Start(offsetset.Set(r.whole.Only), r.rest.From)
}

// checkChosen takes a chosen record that has not come for loss. The record that
// replaced it is beyond the range, so its key would be missing without a word.
func (r *Reader) checkChosen(reached int64) error {
	if r.sieve == nil {
		return nil
	}
	var gaps []offsetrange.Gap
	for _, run := range r.sieve.Missed(reached) {
		gaps = append(gaps, offsetrange.Gap{TopicPartition: r.rest.TopicPartition, From: run.From, Until: run.Until, Cause: offsetrange.Compacted})
	}
	return r.skip(r.rest, gaps)
}
