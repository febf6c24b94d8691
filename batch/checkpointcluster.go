package batch

import "context"

// confirmCluster fails if the checkpoint was written on another cluster, and gives this one's ID.
func (s *Stream) confirmCluster(ctx context.Context) (id string, err error) {
	if s.trigger.Checkpoint == nil {
		return "", nil
	}
	return s.source.pool.Client().ConfirmCluster(ctx, s.state.ClusterID)
}

// adoptCluster gives the ID to a checkpoint that lacks one. Call it only once the
// positions are known to fit, or one run at a wrong address would lock the right one out.
func (s *Stream) adoptCluster(ctx context.Context, id string) error {
	if s.state.ClusterID != "" || id == "" {
		return nil
	}
	s.state.ClusterID = id
	if dir, ok := s.trigger.Checkpoint.(*CheckpointDir); ok && dir.holdsOnlySpark {
		return nil // Until karrow has made a micro-batch, Spark may still go on.
	}
	return s.save(ctx, s.state)
}
